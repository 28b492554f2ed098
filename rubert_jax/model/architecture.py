"""The sizes of a BERT, under the names that Hugging Face's config.json gives them."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator


class Architecture(BaseModel):
    """The defaults are BERT-base."""

    model_config = ConfigDict(frozen=True)

    vocab_size: PositiveInt = 30522
    hidden_size: PositiveInt = 768
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    intermediate_size: PositiveInt = 3072
    max_position_embeddings: PositiveInt = 512
    type_vocab_size: int = Field(default=2, ge=2)  # a pair has two halves
    layer_norm_eps: PositiveFloat = 1e-12
    initializer_range: PositiveFloat = 0.02
    hidden_act: Literal["gelu", "gelu_new", "gelu_pytorch_tanh", "relu"] = "gelu"

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        if self.hidden_size % self.num_attention_heads:
            raise ValueError("num_attention_heads must divide hidden_size")
        return self

    def with_vocabulary(self, size: int) -> Self:
        return self.model_copy(update={"vocab_size": size})


class ClassifierArchitecture(Architecture):
    """The same encoder and pooler, under one output for each label."""

    labels: tuple[str, ...] = Field(min_length=2, exclude=True)  # config.json holds them as id2label
