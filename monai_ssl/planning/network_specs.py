"""What the planner knows about each network."""

from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import JsonValue

from data_prep.errors import InputError
from monai_ssl.config.sections import NetworkConfig
from monai_ssl.errors import create_choice_error
from monai_ssl.networks.pretrained import DINO, EFFICIENTNET, RESNET, VIT
from monai_ssl.planning.fingerprint import Fingerprint


@dataclass(frozen=True)
class NetworkSpec:
    """The properties that the planner reads, in place of a network's name. The defaults describe a custom network.

    Attributes:
        target: The dotted path of the class.
        default_encoder: A timm name, or None if the network takes no encoder.
        pixels_per_second: The training throughput on two AVX2 cores.
        patch_multiple: What the size of a patch from a slice is a multiple of.
        image_multiple: What the size of a resized 2D image is a multiple of.
        image_size: The smallest size of a resized 2D image on a CPU. A GPU doubles it.
        image_size_by_budget: Larger sizes, by the `Budget.reference_seconds` from which they are worth their cost.
        spatial_dims: The numbers of spatial dimensions that the network supports.
        is_transformer: Whether the encoder is a vision transformer, which takes `image_size`.
        predicts_enlarged: Whether it predicts whole 2D images better at a higher resolution than it was trained at.
        optimizer: The optimizer of the planned recipe.
        planned_arguments: Arguments that the planned recipe adds.
        arguments_3d: Arguments in 3D.
    """

    target: str
    default_encoder: str | None = None
    pixels_per_second: float = 4e5
    patch_multiple: int = 16
    image_multiple: int = 32
    image_size: int = 160
    image_size_by_budget: dict[int, int] = field(default_factory=dict)
    spatial_dims: tuple[int, ...] = (2,)
    is_transformer: bool = False
    predicts_enlarged: bool = False
    optimizer: Literal["muon", "adamw"] = "adamw"
    planned_arguments: dict[str, JsonValue] = field(default_factory=dict)
    arguments_3d: dict[str, JsonValue] = field(default_factory=dict)


NETWORKS = {
    "unet": NetworkSpec(
        "monai_ssl.networks.UNet",
        spatial_dims=(2, 3),
        optimizer="muon",
        arguments_3d={"spatial_dims": 3, "widths": [16, 32, 64, 128], "dropout": [0, 0, 0.1, 0.2]},
    ),
    "light_unet": NetworkSpec(
        "monai_ssl.networks.LightUNet", RESNET, 4.4e5, optimizer="muon", planned_arguments={"subpixel": True}
    ),
    "light_unet_3d": NetworkSpec("monai_ssl.networks.LightUNet3D", None, 2e6, spatial_dims=(3,), optimizer="muon"),
    "light_vit": NetworkSpec(
        "monai_ssl.networks.LightViT",
        DINO,
        2.4e5,
        patch_multiple=14,
        image_multiple=14,
        image_size=168,
        image_size_by_budget={240: 224, 1500: 280},
        is_transformer=True,
        predicts_enlarged=True,
    ),
    "efficient_unet": NetworkSpec("monai_ssl.networks.EfficientUNet", EFFICIENTNET, 5e5, image_size=192),
    "segmenter": NetworkSpec("monai_ssl.networks.Segmenter", VIT, 1.8e5, is_transformer=True),
}


def get_network_spec(name: str, encoder: str | None = None) -> NetworkSpec:
    """Return the spec of a network.

    Args:
        name: A key of `NETWORKS`, or the dotted path of a class that takes `in_channels` and `out_channels`.
        encoder: A timm name to use in place of the default encoder.
    """
    if name not in NETWORKS and "." not in name:
        raise create_choice_error("network", name, NETWORKS)
    spec = NETWORKS.get(name) or NetworkSpec(name)
    if encoder and not spec.default_encoder:
        raise InputError(f"The network '{name}' takes no encoder. Omit the encoder, or use light_unet.")
    return replace(spec, default_encoder=encoder) if encoder else spec


def get_network_name(config: NetworkConfig) -> str:
    """Return the name that selects the class of `config`."""
    return next((name for name, spec in NETWORKS.items() if spec.target == config.target), config.target)


def create_network_config(spec: NetworkSpec, fingerprint: Fingerprint, patch: tuple[int, ...]) -> NetworkConfig:
    """Return a network's class and arguments.

    Args:
        spec: The network.
        fingerprint: The dataset, for its channels and classes.
        patch: The training patch size.
    """
    if len(patch) not in spec.spatial_dims:
        raise InputError(f"The network {spec.target} needs volumes and the planned recipe. Use light_unet.")
    arguments = _get_channel_arguments(fingerprint)
    if spec.default_encoder:
        arguments["encoder"] = spec.default_encoder
    if spec.is_transformer:
        arguments["image_size"] = patch[0]
    if len(patch) == 3:
        arguments |= spec.arguments_3d
    return NetworkConfig(spec.target, arguments)


def create_counterpart_config(spec: NetworkSpec, fingerprint: Fingerprint, patch: tuple[int, ...]) -> NetworkConfig:
    """Return a transformer for a convolutional network, and a convolutional network for a transformer.

    Args:
        spec: The first network.
        fingerprint: The dataset, for its channels and classes.
        patch: The training patch size.
    """
    if len(patch) == 2:
        return create_network_config(NETWORKS["light_unet" if spec.is_transformer else "segmenter"], fingerprint, patch)
    arguments = _get_channel_arguments(fingerprint)
    arguments |= {"img_size": list(patch), "feature_size": 8, "hidden_size": 96, "mlp_dim": 384, "num_heads": 3}
    return NetworkConfig("monai.networks.nets.UNETR", arguments)


def _get_channel_arguments(fingerprint: Fingerprint) -> dict[str, JsonValue]:
    return {"in_channels": fingerprint.channel_count, "out_channels": fingerprint.class_count}
