import pytest

from morphoscale.runs.saving import Saving


@pytest.fixture
def interrupted(cli, monkeypatch):
    """Trains until Ctrl-C, which comes after the checkpoint of the given step."""

    def train(step, *overrides):
        save = Saving.save

        def save_and_stop(self, trainer):
            save(self, trainer)
            if trainer.global_step == step:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(Saving, "save", save_and_stop)
            return cli("train", *overrides, fails=True)

    return train
