"""Network in Network (Lin et al., 2013), with BatchNorm. Two 1x1 convolutions make each filter a small network.

The head is the last of them: a dense layer after the mean over the map equals a 1x1 convolution before it.
"""

from keras import KerasTensor

from convpipe.components.models.blocks import Features, backbone, conv_unit, global_pool, pool

STAGES = ((5, (192, 160, 96)), (5, (192, 192, 192)), (3, (192, 192)))


@backbone({"mlp1.0.conv": 1, "mlp2.0.conv": 2, "mlp3.0.conv": 4})
def nin(x: KerasTensor) -> Features:
    maps = {}
    for level, (size, widths) in enumerate(STAGES):
        if level:
            x = pool(x, 3, 2, "same", name=f"pool{level}")
        for index, width in enumerate(widths):
            x = conv_unit(x, width, 1 if index else size, name=f"mlp{level + 1}.{index}")
        maps[1 << level] = x
    return Features(maps, global_pool(x))
