"""Segmentation networks. Each takes images scaled to 0-1, of any size."""

from monai_ssl.networks.base import EncoderDecoder
from monai_ssl.networks.efficient_unet import EfficientUNet
from monai_ssl.networks.ensemble import Ensemble
from monai_ssl.networks.light_unet import LightUNet
from monai_ssl.networks.light_unet_3d import LightUNet3D
from monai_ssl.networks.light_vit import LightViT
from monai_ssl.networks.segmenter import Segmenter
from monai_ssl.networks.unet import UNet

__all__ = ["EfficientUNet", "EncoderDecoder", "Ensemble", "LightUNet", "LightUNet3D", "LightViT", "Segmenter", "UNet"]
