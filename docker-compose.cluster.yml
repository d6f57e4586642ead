# nginx in front of replicas that share PostgreSQL:
#
#     export POSTGRES_PASSWORD=... STATEPATH_API_KEYS=...
#     docker compose --file docker-compose.cluster.yml up --scale statepath=4
x-confined: &confined
  read_only: true
  tmpfs: /tmp
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 130s  # Requests in flight get two minutes.
  restart: unless-stopped

services:
  nginx:
    <<: *confined
    image: docker.io/library/nginx:1.28
    user: nginx
    entrypoint: [nginx, -p, /tmp, -e, stderr, -c, /etc/statepath/nginx.conf]
    ports:
      - "${PUBLISH_ADDRESS:-127.0.0.1}:${STATEPATH_PORT:-8000}:8000"
    volumes:
      - ./deploy/nginx:/etc/statepath:ro
    depends_on:
      statepath:
        condition: service_healthy

  statepath:
    <<: *confined
    build: .
    deploy:
      replicas: 2
    environment:
      STATEPATH_DATABASE_URL: postgresql://statepath@postgres/statepath
      # Kept out of the URL, so that no character in it needs escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      STATEPATH_API_KEYS: ${STATEPATH_API_KEYS:?choose a key for clients}
      STATEPATH_READ_ONLY_API_KEYS:
      STATEPATH_WORKERS:
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: statepath
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it initialises, the server listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, statepath]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
