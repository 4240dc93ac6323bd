"""The losses that a config can name. A loss's fields are its parameters there."""

from pdt.decisions import losses

LOSSES: dict[str, type[losses.Loss]] = {
    "squared": losses.SquaredLoss,
    "absolute": losses.AbsoluteLoss,
    "tilted": losses.TiltedLoss,
    "imbalanced": losses.ImbalancedLoss,
    "linex": losses.LinExLoss,
    "custom": losses.CustomLoss,
}
