"""timm and Transformers models, by name or from a folder. No code or pickle of theirs is run."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cutplane.errors import InputError, reading
from cutplane.probes.models.base import Description
from cutplane.probes.models.torch_model import TorchModel
from cutplane.training.data.image_files import Framing
from cutplane.training.runtime import needing_torch_extra

with needing_torch_extra():
    import huggingface_hub
    import timm

CONFIGURATION = "config.json"
FILES = (CONFIGURATION, "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json")

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


def open_named(name: str) -> TorchModel:
    remedy = "It is no file here either. Check its spelling, the network, and HF_TOKEN if it is private."
    with reading(f"the model {name} from the Hugging Face hub", remedy):
        folder = huggingface_hub.snapshot_download(name, allow_patterns=list(FILES))
    return open_folder(Path(folder), name)


def open_folder(folder: Path, name: object) -> TorchModel:
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{name} has no safetensors weights. Load it in Python, and pass the module.")
    with reading(f"the model {name}", "Give an image model of timm or Transformers."):
        is_timm = "architecture" in json.loads((folder / CONFIGURATION).read_bytes())
        return _timm_model(folder) if is_timm else _transformers_model(folder)


def _classes(labels: list[str]) -> dict[str, Any]:
    """ImageNet's labels list synonyms. The first is kept, since commas separate targets."""
    names = tuple(label.split(",")[0].strip() for label in labels)
    is_imagenet = len(names) == 1000 and names[:2] == ("tench", "goldfish")
    return {"class_names": names, "class_ids": tuple(timm.data.ImageNetInfo().label_names()) if is_imagenet else ()}


def _timm_model(folder: Path) -> TorchModel:
    module = timm.create_model(f"local-dir:{folder}", pretrained=True)
    data, labels = timm.data.resolve_data_config(model=module), module.pretrained_cfg.get("label_names")
    if not labels and (subset := timm.data.infer_imagenet_subset(module)):
        labels = timm.data.ImageNetInfo(subset).label_descriptions()
    channels, height, width = data["input_size"]
    description = Description(
        (height, width, channels),
        mean=tuple(data["mean"]),
        std=tuple(data["std"]),
        framing=Framing(min(data["crop_pct"], 1), data["interpolation"], squash=data["crop_mode"] == "squash"),
        takes_photos=True,
        is_classifier=module.num_classes > 0,
        **_classes(labels or []),
    )
    return TorchModel(module, description)


def _framing(processor: Any, side: int) -> Framing:
    size = dict(processor.size)
    resized = size.get("shortest_edge") or size.get("height") or side
    fraction = (side < 384 and getattr(processor, "crop_pct", None)) or min(side / resized, 1)
    return Framing(fraction, int(getattr(processor, "resample", None) or 0), squash=not size.get("shortest_edge"))


def _transformers_model(folder: Path) -> TorchModel:
    with needing_torch_extra():
        import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely = {"trust_remote_code": False}
    configuration = transformers.AutoConfig.from_pretrained(folder, **safely)
    # Asked for a classifier, Transformers would give any other model a random head.
    classifies = any("ForImageClassification" in name for name in configuration.architectures or ())
    loader = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    module, loading = loader.from_pretrained(folder, use_safetensors=True, output_loading_info=True, **safely)
    if classifies and loading["missing_keys"]:
        raise ValueError(f"it has no weights for {', '.join(sorted(loading['missing_keys']))}")

    # Processors scale, offset and reorder channels under many names, so what this one does is measured.
    processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
    plain = [Image.new("RGB", (256, 256), colour) for colour in ("black", "white", "red")]
    processed = processor(plain, return_tensors="pt")["pixel_values"].numpy()
    height, width = processed.shape[2:]
    black, white, red = processed[:, :, height // 2, width // 2].astype(float)
    if (red - black).argmax() != 0:
        module.register_forward_pre_hook(lambda _, given: (given[0].flip(1),))
        black, white = black[::-1], white[::-1]
    description = Description(
        (height, width, 3),
        mean=tuple(np.round(black / (black - white), 6).tolist()),
        std=tuple(np.round(1 / (white - black), 6).tolist()),
        framing=_framing(processor, height),
        takes_photos=True,
        is_classifier=classifies,
        **_classes([label for _, label in sorted(configuration.id2label.items())] if classifies else []),
    )
    return TorchModel(module, description)
