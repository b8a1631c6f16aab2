"""The optional dependencies."""

from importlib.util import find_spec

from convpipe.components.errors import InputError

EXTRAS = {
    "serve": ("starlette", "uvicorn", "prometheus_client", "python_multipart"),
    "openvino": ("openvino",),
    "litert": ("ai_edge_litert",),
    "dask": ("distributed",),
    "s3": ("s3fs",),
    "kubeflow": ("kfp",),
    "mlflow": ("mlflow",),
    "tensorboard": ("tensorboard",),
}


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(find_spec, EXTRAS.get(extra, ()))):
        raise InputError(f"{purpose} needs the `{extra}` extra. In convpipe's folder: pip install '.[{extra}]'")
