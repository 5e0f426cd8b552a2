FROM python:3.11-slim AS build
COPY requirements.txt /source/
RUN python -m venv /opt/fluxo && /opt/fluxo/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN /opt/fluxo/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim
RUN useradd --uid 10001 fluxo && install -d -o fluxo -m 700 /data
COPY --from=build /opt/fluxo /opt/fluxo
ENV PATH=/opt/fluxo/bin:$PATH FLUXO_HOME=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["fluxo"]
CMD ["up", "--host", "0.0.0.0"]
