# One container, with its models in an SQLite file on a volume:
#
#     docker compose up
#
# docker-compose.cluster.yml has PostgreSQL, replicas and nginx.
services:
  statepath:
    build: .
    ports:
      - "127.0.0.1:${STATEPATH_PORT:-8000}:8000"
    environment:
      # Inline models need no key. Set API keys before you publish the port beyond loopback.
      STATEPATH_ALLOW_ANONYMOUS: "true"
      # Before Docker Engine 28, other hosts on the network can reach a port on loopback. So the
      # registry has a key: docker compose exec statepath cat /data/registry.key
      STATEPATH_REGISTRY_KEY_FILE: /data/registry.key
      STATEPATH_ALLOWED_ORIGINS:
      STATEPATH_API_KEYS:
      STATEPATH_READ_ONLY_API_KEYS:
      STATEPATH_WORKERS:
    volumes:
      - data:/data
    read_only: true
    tmpfs: /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 130s  # Requests in flight get two minutes.
    restart: unless-stopped

volumes:
  data:
