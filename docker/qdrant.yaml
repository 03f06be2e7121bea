# What every Qdrant node has in common. The compose files beside this one extend it.
services:
  node:
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    healthcheck:
      # The image has bash and no curl.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/6333
          && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
          && read -r _ status _ <&3
          && [ "$$status" = 200 ]
      interval: 5s
      timeout: 3s
      retries: 12
