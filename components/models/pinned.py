"""The table of the files of pretrained weights, with their checksums."""

from convpipe.components.models.weight_files import HUB_FILE, WeightFile

# By repository: the revision, and the size and SHA-256 of its model.safetensors.
HUB = {
    "facebook/detr-resnet-50": (
        "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
        166587896,
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    ),
    "facebook/dinov2-base": (
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        346345912,
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    ),
    "facebook/dinov2-small": (
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        88249960,
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "timm/inception_v3.tv_in1k": (
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        95533832,
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
    "timm/mobilenetv3_large_100.ra_in1k": (
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        22058321,
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    ),
    "timm/resnet18.a1_in1k": (
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        46807446,
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "timm/resnet34.a1_in1k": (
        "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
        87278522,
        "829a220f9529d2b1ffdc8719d3273463001e0daf411eaf1916865d9db62c0ed2",
    ),
    "timm/resnet50.a1_in1k": (
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        102469840,
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
    "timm/vgg16.tv_in1k": (
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        553432986,
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
}

_DLIB_NAME = "dlib_face_recognition_resnet_model_v1.dat"
DLIB_RESNET = WeightFile(
    f"https://github.com/davisking/dlib-models/raw/fd81b6308a6a73d4ce08859eb2f4b628a21e27a2/{_DLIB_NAME}.bz2",
    _DLIB_NAME,
    size=22466066,
    sha256="55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
YUNET = WeightFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    size=232589,
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
# The initialisers of that file, without its graph.
YUNET_TENSORS = WeightFile("", size=222640, sha256="687b762f7acb1b284e2322bcda05aeb7a0eb0bf43d6c8e318c0472b042cdd155")


def on_hub(repository: str) -> WeightFile:
    return WeightFile(repository, HUB_FILE, *HUB.get(repository, ("main", None, None)))
