FROM python:3.13-slim AS build
RUN pip install --no-cache-dir "uv>=0.13,<1"
WORKDIR /src
COPY pyproject.toml uv.lock hatch_build.py README.md ./
COPY models/default.json models/
COPY app app
RUN UV_PROJECT_ENVIRONMENT=/opt/mailflock uv sync --frozen --no-dev --no-editable --extra train --compile-bytecode

FROM python:3.13-slim
COPY --from=build /opt/mailflock /opt/mailflock
RUN useradd --uid 10001 --home-dir /data --create-home --shell /usr/sbin/nologin mailflock
USER 10001
WORKDIR /data
VOLUME /data
ENV PATH=/opt/mailflock/bin:$PATH MAILFLOCK_HOST=0.0.0.0 MAILFLOCK_PORT=8425
EXPOSE 8425
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s CMD ["python", "-c", "import http.client, os; link = http.client.HTTPConnection('127.0.0.1', int(os.environ['MAILFLOCK_PORT']), timeout=4); link.request('GET', '/readyz'); exit(link.getresponse().status != 200)"]
ENTRYPOINT ["mailflock"]
CMD ["serve"]
