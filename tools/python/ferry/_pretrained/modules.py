"""The parts of a live model, with the inputs and outputs that a folder's graphs have."""

from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from .live_model import LiveModel


class _Part(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model


class Encoder(_Part):
    """A whole model that runs once."""

    def __init__(self, live: LiveModel) -> None:
        super().__init__(live.model)
        self.sentence_head = live.sentence_head
        self._has_pooler = live.has_pooler
        has_cache = live.takes("use_cache") or live.takes("past_key_values")
        self._options = {"use_cache": False} if has_cache else {}

    def forward(self, **inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        result = self.model(**inputs, **self._options, return_dict=True)
        outputs = {name: value for name, value in result.items() if torch.is_tensor(value)}
        if not self._has_pooler:
            outputs.pop("pooler_output", None)
        if self.sentence_head is not None:
            states = outputs["last_hidden_state"]
            outputs["sentence_embedding"] = self.sentence_head(states, inputs["attention_mask"])
        return outputs


class Decoder(_Part):
    def forward(self, **inputs: Any) -> dict[str, Any]:
        result = self.model(**inputs, use_cache=True, return_dict=True)
        return {"logits": result.logits, "present": result.get("past_key_values")}


class SourceEncoder(_Part):
    """The first half of an encoder-decoder, given as `model.get_encoder()`."""

    def forward(self, **inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"last_hidden_state": self.model(**inputs, return_dict=True).last_hidden_state}


class TargetDecoder(_Part):
    """The second half of an encoder-decoder, given as the whole model."""

    def forward(
        self,
        input_ids: torch.Tensor,
        encoder_hidden_states: torch.Tensor,
        encoder_attention_mask: torch.Tensor | None = None,
        past_key_values: Any = None,
    ) -> dict[str, Any]:
        mask = {} if encoder_attention_mask is None else {"attention_mask": encoder_attention_mask}
        result = self.model(
            **mask,
            decoder_input_ids=input_ids,
            encoder_outputs=BaseModelOutput(last_hidden_state=encoder_hidden_states),
            past_key_values=past_key_values,
            use_cache=True,
            return_dict=True,
        )
        return {"logits": result.logits, "present": result.get("past_key_values")}
