import pytest
import torch
from accelerate.state import AcceleratorState


@pytest.fixture(autouse=True)
def _like_a_new_process():
    """accelerate keeps its settings for the process, and sums depend on the number of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
    AcceleratorState._reset_state(reset_partial_state=True)
