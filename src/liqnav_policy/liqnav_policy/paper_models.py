"""The liquid-network paper's five models, with the hyperparameters of its Tables 9 and 10."""

from typing import Literal

from pydantic import Field, PositiveInt

from liqnav_core.settings import Seed, Settings

ModelName = Literal["liquid", "liquid-3hz", "liquid-9hz", "lstm", "lstm-dt"]
DECAY_STEPS = 500
SCHEDULE_SETTINGS = ("learning_rate", "decay", "epochs", "batch", "window", "shift")  # the quick schedule has none


class Model(Settings):
    name: ModelName
    learning_rate: float = Field(gt=0, le=1)
    decay: float = Field(gt=0, le=1)  # of the learning rate, in each DECAY_STEPS
    epochs: PositiveInt = 300
    batch: int = Field(default=32, ge=1, le=4096)
    window: int = Field(default=64, ge=2, le=1024)
    shift: PositiveInt = 16
    validation_share: float = Field(default=0.05, gt=0, le=0.5)
    wiring_seed: Seed = 22224  # of a CfC
    units: int = Field(default=220, ge=1, le=2048)  # of an LSTM
    dropout: float = Field(default=0.016, ge=0, lt=1)  # of an LSTM's inputs

    @property
    def liquid(self) -> bool:
        return self.name.startswith("liquid")

    @property
    def rate(self) -> float | None:
        """The steady frame rate that it is trained at. None takes δt as an input instead."""
        return {"liquid-3hz": 3.0, "liquid-9hz": 9.0, "lstm": 3.0}.get(self.name)

    @property
    def takes_dt(self) -> bool:
        return self.rate is None


MODELS: dict[str, Model] = {
    model.name: model
    for model in (
        Model(name="liquid", learning_rate=4.41e-4, decay=0.87),
        Model(name="liquid-3hz", learning_rate=5.95e-4, decay=0.95),
        Model(name="liquid-9hz", learning_rate=13.69e-4, decay=0.99, epochs=150),
        Model(name="lstm", learning_rate=0.33e-4, decay=0.99),
        Model(name="lstm-dt", learning_rate=0.33e-4, decay=0.99),
    )
}
