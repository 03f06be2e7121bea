# The service and its Qdrant:  docker compose -f docker/compose.yaml up
# Qdrant alone:                docker compose -f docker/compose.yaml up qdrant
name: scema

services:
  qdrant:
    extends: { file: qdrant.yaml, service: node }
    ports: ["127.0.0.1:6333:6333"]
    volumes: ["qdrant:/qdrant/storage"]

  memory:
    build: { context: .., dockerfile: docker/Dockerfile }
    restart: unless-stopped
    command: [serve, --host, 0.0.0.0, --allow-host, memory]
    environment:
      SCEMA_QDRANT_URL: http://qdrant:6333
      SCEMA_TOKEN: ${SCEMA_TOKEN:-}
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["memory:/data"]
    depends_on:
      qdrant: { condition: service_healthy }

volumes:
  memory: # the log: back this one up
  qdrant:
