"""The fully convolutional DenseNet (Jégou et al. 2017)."""

from typing import Any

from sitesig.models.runtime import import_keras

_LAYERS_PER_BLOCK = 4
# Keras's 0.99 would leave the statistics far behind the weights in a short epoch.
NORM_MOMENTUM = 0.9


def densenet_fcn(images: Any, *, blocks: int, growth: int, dropout: float) -> Any:
    """Features at the images' own size, through `blocks` dense blocks down and one fewer back up."""
    layers = import_keras().layers
    options = {"padding": "same", "kernel_initializer": "he_uniform"}

    def convolve(features: Any, count: int, size: int) -> Any:
        features = layers.ReLU()(layers.BatchNormalization(momentum=NORM_MOMENTUM)(features))
        features = layers.Conv2D(count, size, **options)(features)
        return layers.Dropout(dropout)(features) if dropout else features

    def dense_block(stack: Any) -> tuple[Any, list[Any]]:
        added = []
        for _ in range(_LAYERS_PER_BLOCK):
            added.append(convolve(stack, growth, 3))
            stack = layers.Concatenate()([stack, added[-1]])
        return stack, added

    stack, skips = layers.Conv2D(3 * growth, 3, **options)(images), []
    for _ in range(blocks - 1):
        skips.append(dense_block(stack)[0])
        stack = layers.MaxPooling2D(2)(convolve(skips[-1], skips[-1].shape[-1], 1))
    stack, added = dense_block(stack)
    while skips:
        # Only the new maps go up, or the stack would grow without bound.
        enlarge = layers.Conv2DTranspose(_LAYERS_PER_BLOCK * growth, 3, strides=2, **options)
        stack, added = dense_block(layers.Concatenate()([enlarge(layers.Concatenate()(added)), skips.pop()]))
    return stack
