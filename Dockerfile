# Any image with python3 (3.11 or later) and its venv module.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Dependencies come first, so that a change of code does not install them again.
COPY requirements/runtime.txt ./
RUN python3 -m venv /opt/statepath && /opt/statepath/bin/pip install --requirement runtime.txt
COPY . ./
RUN /opt/statepath/bin/pip install --no-deps .

FROM ${BASE_IMAGE}
COPY --from=build /opt/statepath /opt/statepath
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home statepath \
    && install --directory --owner statepath --group statepath /data

# Only /data and /tmp are written to. Kernels are compiled for the processor that runs them, at the
# first start, and kept on the volume.
ENV PATH=/opt/statepath/bin:$PATH \
    STATEPATH_CACHE_DIR=/data/cache \
    STATEPATH_DATABASE_URL=sqlite:////data/models.db \
    STATEPATH_HOST=0.0.0.0 \
    STATEPATH_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000

HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["python3", "-I", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['STATEPATH_PORT'])); c.request('GET', '/health/live'); exit(c.getresponse().status != 200)"]

ENTRYPOINT ["statepath"]
CMD ["serve"]
