# From the top of the checkout: docker build -f deploy/docker/Dockerfile -t hil .
FROM python:3.11-slim
COPY pyproject.toml constraints.txt README.md /source/
COPY controllers /source/controllers
COPY drivers /source/drivers
COPY plant_emulators /source/plant_emulators
COPY hil /source/hil
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --system --groups dialout hil \
    && install --directory --owner hil /data
USER hil
# The saved state says whether the rig was armed, so it must outlive the container.
VOLUME /data
ENV XDG_STATE_HOME=/data/state XDG_CACHE_HOME=/data/cache
ENTRYPOINT ["hil"]
CMD ["--help"]
