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
      # Safe only while the port is published on loopback. Set keys before you widen it.
      STATEPATH_ALLOW_ANONYMOUS: "true"
      STATEPATH_API_KEYS:
      STATEPATH_READ_ONLY_API_KEYS:
      STATEPATH_WORKERS:
    volumes:
      - data:/data
    read_only: true
    tmpfs: /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s
    restart: unless-stopped

volumes:
  data:
