"""The shapes of the arrays that pass between the network's parts."""

from jaxtyping import Array, Bool, Float, Int

# The history, which is padded on the left.
Patches = Float[Array, "batch tokens columns"]
PatchLength = Int[Array, " batch"]
Tokens = Float[Array, "batch tokens width"]
Mask = Bool[Array, "batch tokens"]
AttentionBias = Float[Array, "batch heads tokens tokens"]

# The future.
FutureTokens = Float[Array, "batch future width"]
FuturePatches = Float[Array, "batch future columns"]
Quantiles = Float[Array, "batch future columns levels"]
Samples = Float[Array, "batch samples future columns"]
