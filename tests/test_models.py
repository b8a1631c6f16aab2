import keras
import numpy as np
import pytest
import tensorflow as tf

import convpipe
from convpipe.components.models import ARCHITECTURES
from convpipe.components.models.applications import APPLICATION_NAMES
from convpipe.components.models.assembly import BackboneSpec, assemble, classifier, head_layers
from convpipe.components.models.blocks import activate, conv_norm
from convpipe.components.models.fusion import fused
from convpipe.components.models.layer_list import LAYERS
from convpipe.components.models.precision import precision
from convpipe.components.models.structure import blocks_of, layers_from_stride

# From timm 1.0.32 on `pattern()`: every 200th logit, and the likeliest class.
TIMM = {
    "resnet18": ([-8.3023, -8.289, -5.5414, -5.1158, -9.8827], 905),
    "resnet34": ([-7.9835, -7.8262, -7.8209, -4.7463, -7.5642], 644),
    "resnet50": ([-9.5326, -11.6579, -8.9924, -6.1497, -7.9064], 686),
    "mobilenetv3": ([0.5879, -0.2347, 0.0946, 1.0495, 0.0444], 904),
    "vgg16": ([-6.554, -1.9818, -0.1832, 7.7237, 1.4627], 489),
    "inception_v3": ([-0.313, -0.5721, 0.8443, 0.3506, 2.0004], 646),
}
PARAMETERS = {"resnet18": 11_689_512, "resnet34": 21_797_672, "resnet50": 25_557_032, "mobilenetv3": 5_483_032}
PARAMETERS |= {"vgg16": 138_357_544, "inception_v3": 23_834_568}
DEEP = {"resnet101": 44_549_160, "resnet152": 60_192_808}


def pattern():
    y, x = np.mgrid[:224, :224]
    channels = [
        127.5 + 127.5 * np.sin(x / 7 + y / 23),
        127.5 + 127.5 * np.cos(x * y / 900),
        (x // 16 + y // 16) % 2 * 255,
    ]
    return np.stack(channels, axis=-1).astype("float32")[None]


def parameters(model):
    return sum(np.prod(variable.shape) for variable in model.trainable_variables)


@pytest.mark.parametrize("name", TIMM)
def test_pretrained_models_give_timms_logits(name, imagenet):
    imagenet(name)
    model = convpipe.models.create(name, input_size=224, weights="imagenet")
    assert parameters(model) == PARAMETERS[name]
    for network in (model, fused(model)):
        logits = network(pattern().repeat(2, axis=0)).numpy()[0]
        assert logits[::200] == pytest.approx(TIMM[name][0], abs=1e-3) and logits.argmax() == TIMM[name][1]


@pytest.mark.parametrize("name", DEEP)
def test_deep_resnets_have_the_published_size(name):
    assert parameters(convpipe.models.create(name)) == DEEP[name]


def test_small_models_have_the_published_size():
    assert parameters(convpipe.models.create("lenet5", 10)) == 61_706
    assert round(parameters(convpipe.models.create("resnet20", 10)) / 1e6, 2) == 0.27


def test_the_fused_model_trains_as_the_model_does():
    keras.utils.set_random_seed(0)
    model = convpipe.models.create("resnet8", 3, 32)
    model.get_layer("layer2.0.bn1").trainable = False
    images, start, seen = tf.random.stateless_uniform((16, 32, 32, 3), (0, 1), maxval=255), model.get_weights(), []
    for network in (model, fused(model)):
        model.set_weights(start)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(network(images, training=True) ** 2)
        seen.append([loss, *tape.gradient(loss, model.trainable_variables), *model.get_weights()])
    for plain, twin in zip(*seen, strict=True):
        assert np.allclose(plain, twin, atol=2e-3, rtol=2e-3)
    assert not model.get_layer("layer2.0.bn1").moving_mean.numpy().any()
    assert model.get_layer("layer2.0.bn2").moving_mean.numpy().any()


def test_layers_from_a_stride():
    model = convpipe.models.create("resnet18", input_size=(96, 64))
    convolutions = [name for name in layers_from_stride(model, "resnet18", 32) if model.get_layer(name).weights]
    assert sorted(convolutions) == [
        f"layer4.{name}" for name in ("0.conv1", "0.conv2", "0.downsample.0", "1.conv1", "1.conv2")
    ]


def test_a_failed_download_names_the_remedy(monkeypatch, colours):
    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(convpipe.InputError, match=r"could not be downloaded.*model\.weights=none"):
        convpipe.run(colours, {"model.name": "resnet18"})


def test_weights_from_a_file_count_by_their_content(imagenet, colours, tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.safetensors").symlink_to(imagenet("resnet18"))
    settings = {"model.name": "resnet18", "model.weights": "a.safetensors"}
    convpipe.run(colours, settings, until="build")
    assert (
        convpipe.run(colours, settings | {"model.weights": "b.safetensors"}, until="build").stages[-1]["status"]
        == "cached"
    )
    with pytest.raises(convpipe.InputError, match="that fits resnet34"):
        convpipe.run(colours, settings | {"model.name": "resnet34"}, until="build")


def test_the_fused_model_never_convolves_a_lone_image_where_that_is_slow(monkeypatch):
    monkeypatch.setattr("convpipe.components.models.fusion.least_batch", lambda: 2)
    model, sizes, convolve = convpipe.models.create("resnet8", 3, 16), set(), tf.nn.conv2d
    image = tf.random.stateless_uniform((1, 16, 16, 3), (0, 1), maxval=255)
    expected, twin = model(image), fused(model)
    monkeypatch.setattr(tf.nn, "conv2d", lambda x, *rest: sizes.add(len(x)) or convolve(x, *rest))
    assert np.allclose(twin(image), expected, atol=1e-5) and sizes == {2}


def test_vgg_gives_timms_logits_on_a_small_image_too(imagenet):
    imagenet("vgg16")
    logits = convpipe.models.create("vgg16", input_size=(96, 160), weights="imagenet")(pattern()[[0, 0], :96, :160])
    assert logits.numpy()[0, ::200] == pytest.approx([-7.4551, -1.98, 0.8675, 6.9303, 5.4058], abs=1e-3)


def test_the_fused_models_gradients_are_the_models_also_in_bfloat16():
    keras.utils.set_random_seed(0)
    x = inputs = keras.Input((12, 16, 3))
    x = conv_norm(keras.layers.Rescaling([0.5, 1, 2], -1)(x), 8, 1, conv="first", norm="first.bn")
    for size, stride in ((5, 1), (3, 2)):
        x = conv_norm(activate(x, "hard_silu", f"d{size}"), None, size, stride, conv=f"d{size}", norm=f"d{size}.bn")
    model = keras.Model(inputs, keras.layers.Conv2D(2, 1)(x))
    for layer in model.layers:
        layer.trainable = layer.name == "first"
    images = tf.random.stateless_normal((2, 12, 16, 3), (0, 1))

    def gradient(network):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(network(images, training=True) ** 2)
        return tape.gradient(loss, model.get_layer("first").kernel.value).numpy()

    expected = gradient(model)
    assert np.allclose(gradient(fused(model)), expected, atol=1e-4 * np.abs(expected).max())
    with precision(model, "mixed_bfloat16"):
        assert np.allclose(gradient(fused(model)), expected, atol=0.03 * np.abs(expected).max())


def test_an_export_holds_batch_norm_folded(classifier):
    model = keras.saving.load_model(f"{classifier.export}/model.keras")
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    stored = tf.train.list_variables(f"{classifier.export}/variables/variables")
    assert len([shape for _, shape in stored if shape in ([16], [32], [64])]) == len(norms) == 9


CONVOLUTIONAL = {one.builder: name for name, one in ARCHITECTURES.items() if not name.startswith("dinov2")}


@pytest.mark.parametrize("name", sorted(CONVOLUTIONAL.values()))
def test_declared_blocks_are_where_the_maps_shrink(name):
    name = name.replace("152", "50").replace("110", "20")  # the same builder, and quicker
    model = convpipe.models.create(name)
    declared, traced = (blocks_of(model, backbone) for backbone in (name, "custom"))
    assert [block.layers for block in declared] == [block.layers for block in traced]
    for block in (block for block in declared if block.stride):
        cells = next(layer for layer in block.layers if layer.weights).output.shape[1]
        assert model.input.shape[1] / 2 <= cells * block.stride <= model.input.shape[1] * 1.1


def test_a_transformer_has_a_block_for_each_layer_though_its_map_never_shrinks():
    model = convpipe.models.create("dinov2_small")
    blocks = blocks_of(model, "dinov2_small")
    firsts = [next(layer.name for layer in block.layers if layer.weights) for block in blocks]
    assert firsts == ["patches", *(f"layer.{number}.norm1" for number in range(12))]
    assert {block.stride for block in blocks} == {14}
    tuned = layers_from_stride(model, "dinov2_small", 16)
    assert [number for number in range(12) if f"layer.{number}.fc1" in tuned] == [7, 8, 9, 10, 11]


def test_two_backbones_side_by_side_are_each_fine_tuned_from_their_end():
    model = convpipe.models.create("dinov2_mobilenet")
    tuned = layers_from_stride(model, "dinov2_mobilenet", 16)
    convolutions = [one.name for one in model.layers if type(one) is keras.layers.Conv2D and one.name != "patches"]
    for branch in (convolutions, [f"layer.{number}.fc1" for number in range(12)]):
        is_tuned = [name in tuned for name in branch]
        assert is_tuned == sorted(is_tuned) and is_tuned[-1] and not is_tuned[0]


def test_a_network_of_14_px_patches_has_layers_to_fine_tune():
    listed = [{"conv": {"filters": 8, "size": 14, "stride": 14}}, {"conv": {"filters": 8, "size": 1}}]
    model = assemble(BackboneSpec("custom", (224, 224, 3), layers=list(map(LAYERS.parse, listed))), classifier(2))
    assert [block.stride for block in blocks_of(model, "custom")] == [14]
    assert {"conv1", "conv2"} <= set(layers_from_stride(model, "custom", 16))


def test_a_heads_layers_are_the_head_whatever_their_names():
    model = assemble(
        BackboneSpec("resnet8", (16, 16, 3)), lambda found: keras.layers.Dense(2, name="mine")(found.vector)
    )
    assert [layer.name for layer in head_layers(model)] == ["head.mine"]


def test_the_listed_applications_are_those_of_keras():
    assert set(APPLICATION_NAMES) == {name for name in dir(keras.applications) if name[0].isupper()}
