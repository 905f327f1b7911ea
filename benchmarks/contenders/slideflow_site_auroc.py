"""From slides to site AUROC as a Slideflow user would script it. Run in that peer's environment."""

import json
import os
import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd

_NORMALIZERS = (None, "macenko_fast", "reinhard_fast")


def extract(slide: Path) -> None:
    import slideflow as sf

    sf.WSI(str(slide), 299, 302, roi_method="ignore", verbose=False).extract_tiles(
        tfrecord_dir="tfrecords", report=False, grayspace_fraction=1, shuffle=False, num_threads=1
    )


def main(network_folder: str) -> None:
    import slideflow as sf
    import tensorflow as tf
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from slideflow.io.tensorflow import interleave

    table = pd.read_csv("clinical.csv")
    Path("tfrecords").mkdir()
    with Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(extract, sorted(Path("slides").iterdir()), chunksize=1)
    network, files = (
        tf.saved_model.load(network_folder),
        sorted(map(str, Path("tfrecords").glob("*.tfrecords"))),
    )
    aurocs, tiles = [], 0
    for name in _NORMALIZERS:
        options = {
            "img_size": 299,
            "batch_size": 16,
            "infinite": False,
            "standardize": False,
            "incl_slidenames": True,
        }
        normalizer = name and sf.norm.autoselect(name, backend="tensorflow")
        embeddings, slides = [], []
        for images, _, names in interleave(files, normalizer=normalizer, **options).prefetch(2):
            embeddings.append(network.embed(tf.cast(images, tf.uint8)).numpy())
            slides += [one.decode() for one in names.numpy()]
        means = (
            pd.DataFrame(np.concatenate(embeddings)).groupby(np.array(slides)).mean().loc[table["patient"]]
        )
        head = make_pipeline(StandardScaler(), LogisticRegression())
        aurocs.append(cross_val_score(head, means, table["site"], cv=3, scoring="roc_auc_ovr").mean())
        tiles += len(slides)
    print(json.dumps({"embedded": tiles, "aurocs": aurocs}))


if __name__ == "__main__":
    main(sys.argv[1])
