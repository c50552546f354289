"""Step 8 of TR 38.901, section 7.5: the random coupling of the rays within each cluster of UMi and UMa.

Sionna sorts the sub-clusters of every cluster, and keeps those of the two strongest. This sorts only those two, and
gives the same order from the same random numbers.
"""

from typing import Any

from torch import Tensor

from .ray_sum import SUBCLUSTER_OF_RAY

# Each ray's place in a list of the rays of one sub-cluster after another.
PLACE_OF_RAY = SUBCLUSTER_OF_RAY.argsort(stable=True).argsort()


def shuffle_angles(sampler: Any, angles: Tensor, strongest: Tensor, cluster_order: Tensor | None) -> Tensor:
    """In the place of `RaysGenerator._shuffle_angles`, for `angles` [B, 1, 1, clusters, rays]."""
    keys = sampler._sort_clusters_by_delay(sampler._spatial_normal(angles.shape, use_sign_matrix=True), cluster_order)
    split = strongest[..., None].expand(*strongest.shape, angles.shape[-1])  # [B, 1, 1, 2, rays]
    by_key = keys.gather(-2, split).argsort(stable=True)
    by_subcluster = by_key.gather(-1, SUBCLUSTER_OF_RAY[by_key].argsort(stable=True))
    return angles.gather(-1, keys.argsort().scatter_(-2, split, by_subcluster[..., PLACE_OF_RAY]))
