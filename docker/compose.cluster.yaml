# The service on three Qdrant nodes: docker compose -f docker/compose.cluster.yaml up
name: scema-cluster

x-peer: &peer
  extends: { file: qdrant.yaml, service: node }
  environment:
    QDRANT__CLUSTER__ENABLED: "true"

x-after-first: &after-first
  qdrant: { condition: service_healthy }

services:
  qdrant:
    <<: *peer
    command: ./qdrant --uri http://qdrant:6335
    ports: ["127.0.0.1:6333:6333"]
    volumes: ["qdrant:/qdrant/storage"]

  qdrant-2:
    <<: *peer
    command: ./qdrant --bootstrap http://qdrant:6335 --uri http://qdrant-2:6335
    volumes: ["qdrant-2:/qdrant/storage"]
    depends_on: *after-first

  qdrant-3:
    <<: *peer
    command: ./qdrant --bootstrap http://qdrant:6335 --uri http://qdrant-3:6335
    volumes: ["qdrant-3:/qdrant/storage"]
    depends_on: *after-first

  memory:
    extends: { file: compose.yaml, service: memory }
    environment:
      SCEMA_QDRANT_URL: http://qdrant:6333,http://qdrant-2:6333,http://qdrant-3:6333
      SCEMA_QDRANT_SHARDS: "6"
      SCEMA_QDRANT_REPLICAS: "2"
    depends_on:
      qdrant-2: { condition: service_healthy }
      qdrant-3: { condition: service_healthy }

volumes:
  memory: # the log: back this one up
  qdrant:
  qdrant-2:
  qdrant-3:
