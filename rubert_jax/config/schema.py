"""The root of the settings tree."""

from typing import Any

from pydantic import Field

from rubert_jax.config.corpus import CorpusConfig, VocabularyConfig
from rubert_jax.config.section import Section
from rubert_jax.config.source import without_secrets
from rubert_jax.config.training import ExampleConfig, ModelConfig, TrainConfig


class Config(Section):
    output: str = Field(min_length=1)  # the run folder
    seed: int = Field(default=0, ge=0, lt=2**31)
    corpus: CorpusConfig = CorpusConfig()
    vocabulary: VocabularyConfig = VocabularyConfig()
    model: ModelConfig = ModelConfig()
    examples: ExampleConfig = ExampleConfig()
    train: TrainConfig = TrainConfig()

    def as_given(self) -> dict[str, Any]:
        """Plain data that leaves out what nobody set, since some of that will follow the corpus."""
        return self.model_dump(mode="json", exclude_unset=True)

    def for_the_record(self) -> dict[str, Any]:
        """Plain data, without the credentials that a source's URL may hold."""
        settings = self.model_dump(mode="json")
        for source in settings["corpus"]["sources"]:
            for located in (source, *source["parts"]):
                located["path"] = without_secrets(located["path"])
        return settings
