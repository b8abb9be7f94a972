import jax
import pytest


@pytest.fixture(autouse=True)
def quick_compilation(request):
    """Tiny models take far longer to compile than to run."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", not request.node.get_closest_marker("hub"))
    yield
    jax.config.update("jax_disable_most_optimizations", before)
