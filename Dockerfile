FROM python:3.13-slim AS build
# More sinks, as pip requirements separated by spaces. A path is relative to this folder.
ARG EXTRA_PACKAGES=""
WORKDIR /src
COPY . .
RUN python -m venv /opt/eventbus && /opt/eventbus/bin/pip install --no-cache-dir . $EXTRA_PACKAGES

FROM python:3.13-slim
COPY --from=build /opt/eventbus /opt/eventbus
RUN useradd --uid 10001 --create-home eventbus
ENV PATH=/opt/eventbus/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/eventbus
CMD ["eventbus", "worker"]
