# CPU:  docker build -t convpipe:latest .
# GPU:  docker build -t convpipe:gpu --build-arg EXTRAS=gpu,kubeflow,s3 .
# The `gpu` extra brings the CUDA libraries, so both have one base; the host supplies the driver.
FROM python:3.11-slim-trixie

# kubectl starts the Jobs with GPUs or workers of `compile --to kubernetes`. The fonts draw class names in any script.
RUN apt-get update && apt-get install -y --no-install-recommends kubectl fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=kubeflow,s3,serve
COPY pyproject.toml README.md LICENSE /src/
COPY convpipe /src/convpipe
COPY pipeline /src/pipeline
COPY components /src/components
RUN pip install --no-cache-dir "/src[${EXTRAS}]" && rm -r /src

RUN useradd --create-home --uid 1000 convpipe
USER 1000
WORKDIR /home/convpipe
# GKE mounts the driver there, and sets no path.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=$PATH:/usr/local/nvidia/bin
CMD ["convpipe", "--help"]
