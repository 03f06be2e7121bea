# Build from the project's root: docker build -f docker/Dockerfile .
FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/scema && /opt/scema/bin/pip install --no-cache-dir '/source[serve]'
# With the model in the image, the service needs no network.
RUN HF_HOME=/opt/models /opt/scema/bin/scema-memory --root /tmp/none sync

FROM python:3.14-slim
RUN useradd --uid 10001 --no-create-home scema && install -d -o scema -m 700 /data
COPY --from=build /opt/scema /opt/scema
COPY --from=build --chown=scema /opt/models /opt/models
ENV PATH=/opt/scema/bin:$PATH HF_HOME=/opt/models SCEMA_ROOT=/data
USER scema
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=15s --start-period=30s \
  CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8765/healthz')"]
ENTRYPOINT ["scema-memory"]
CMD ["serve", "--host", "0.0.0.0"]
