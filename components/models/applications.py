"""The networks of `keras.applications`. They are listed here because importing Keras takes seconds."""

APPLICATION_NAMES = (
    *(f"ConvNeXt{size}" for size in ("Tiny", "Small", "Base", "Large", "XLarge")),
    *(f"DenseNet{depth}" for depth in (121, 169, 201)),
    *(f"EfficientNetB{size}" for size in range(8)),
    *(f"EfficientNetV2{size}" for size in ("B0", "B1", "B2", "B3", "S", "M", "L")),
    *(f"MobileNet{version}" for version in ("", "V2", "V3Small", "V3Large")),
    *(f"ResNet{depth}{version}" for depth in (50, 101, 152) for version in ("", "V2")),
    *("InceptionResNetV2", "InceptionV3", "NASNetLarge", "NASNetMobile", "VGG16", "VGG19", "Xception"),
)
