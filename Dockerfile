FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY service service
RUN python -m venv /opt/spanwise \
    && /opt/spanwise/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.14-slim
RUN useradd --create-home --uid 1000 spanwise && install --directory --owner spanwise /data
COPY --from=build /opt/spanwise /opt/spanwise
ENV PATH=/opt/spanwise/bin:$PATH NUMBA_CACHE_DIR=/home/spanwise/kernels SPANWISE_DATA_DIR=/data
VOLUME /data
USER 1000
WORKDIR /home/spanwise
# The cache fits the building machine's processor. On another kind, the first start compiles.
RUN python -c "from spanwise_service.runtime.process_pool import get_ready; get_ready()"
EXPOSE 8000
HEALTHCHECK --start-period=90s CMD ["python", "-c", \
    "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/ready')"]
CMD ["spanwise", "serve", "--host", "0.0.0.0"]
