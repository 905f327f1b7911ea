"""Tables of the detection experiments, and of the CycleGANs that the site audit trains."""

from sitesig.lake.schema import FLAG, INTEGER, NUMBER, TEXT, Column, Table
from sitesig.lake.tables.columns import (
    CONDITION,
    EXCLUDED_REASON,
    LAKE_FILE,
    P_VALUE,
    PATIENT,
    Q_VALUE,
    SHA256,
    SITE,
    SLIDE,
)

_COHORT = Column("cohort", TEXT, "The cohort; results on rescans stand under that of the original slides")
_NETWORK = Column("network", TEXT, "unet, densenet_fcn or efficientnet_b0")
_VARIANT = Column("variant", TEXT, "original, rescanned, wsics or cyclegan")
_FOLD = Column("fold", INTEGER, "The fold of the cross-validation, from 1; null for the final network")
_SUBSET = Column("subset", TEXT, "training, tuning, post_processing, test or normalizer")
_CANCER = Column("cancer", FLAG, "The slide's true label; null if it has none")
_SCORER = Column("scorer", TEXT, "t07, mrmr_feature, svm, random_forest or boosted_trees")
_SLIDES = Column("n", INTEGER, "Slides counted")
_RECORD = Column("record", TEXT, "The record of how it was fitted, which lists its patients")
_CHANGED = Column("changed_share", NUMBER, "Share of the tissue's structure that the normaliser changed")
_INTERVAL = (
    Column("ci_low", NUMBER, "Lower end of its 95% bootstrap interval"),
    Column("ci_high", NUMBER, "Upper end of its 95% bootstrap interval"),
)
_AUROC = (
    _SLIDES,
    Column("positives", INTEGER, "Those with cancer"),
    Column("auroc", NUMBER, "Slide-level AUROC; in cross-validation, the mean over folds"),
    *_INTERVAL,
)
_MAP = (_COHORT, _NETWORK, _VARIANT, _FOLD, SLIDE)
_NETWORK_COLUMNS = (
    _COHORT,
    _NETWORK,
    _FOLD,
    Column("weights", TEXT, "What it started from; null for random weights"),
    Column("parameters", INTEGER, "Its size"),
    Column("training_patches", INTEGER, "Patches that training drew from"),
    Column("tuning_patches", INTEGER, "Patches of the tuning set"),
    Column("epochs", INTEGER, "Epochs run"),
    Column("best_epoch", INTEGER, "The epoch that was kept"),
    Column("loss", NUMBER, "Cross-entropy on the tuning set"),
    Column("accuracy", NUMBER, "Accuracy over all classes on the tuning set"),
    Column("dice", NUMBER, "Dice coefficient of cancer on the tuning set"),
    Column("jaccard", NUMBER, "Jaccard index of cancer on the tuning set"),
    _RECORD,
    LAKE_FILE,
    SHA256,
)
_MAP_COLUMNS = (
    *_MAP,
    Column("scanned_in", TEXT, "The cohort that holds the file, which differs for a rescan"),
    PATIENT,
    _SUBSET,
    _CANCER,
    *(
        Column(f"t{tenth:02d}", NUMBER, f"Share of the tumour area with a likelihood of {tenth / 10} or more")
        for tenth in range(1, 11)
    ),
    Column("tumour_mm2", NUMBER, "The area in which cancer is the likeliest class"),
    Column("mean", NUMBER, "Mean likelihood over the tissue"),
    Column("variance", NUMBER, "Its variance"),
    Column("std", NUMBER, "Its standard deviation"),
    _CHANGED,
    LAKE_FILE,
    SHA256,
    EXCLUDED_REASON,
)

DETECTION_SLIDES = Table(
    "detection_slides",
    "detection_slides",
    "Each slide of the detection cohorts, with its overview and tissue, or why it is left out",
    (
        Column("cohort", TEXT, "The cohort"),
        Column("role", TEXT, "development, test or rescan"),
        SLIDE,
        PATIENT,
        _CANCER,
        Column("source", TEXT, "The slide's path from the study file"),
        Column("digest", TEXT, "The checksum of the slide"),
        Column("mpp", NUMBER, "µm per pixel, as used"),
        Column("megapixels", NUMBER, "The size of the scanned area"),
        Column("tissue_mm2", NUMBER, "The area of its tissue"),
        LAKE_FILE,
        SHA256,
        EXCLUDED_REASON,
    ),
)
DETECTION_SETS = Table(
    "detection_sets",
    "detection_sets",
    "The set that each patient is in, for each fold and for the final network",
    (_COHORT, _FOLD, PATIENT, _SUBSET),
)
DETECTION_PATCHES = Table(
    "detection_patches",
    "detection_patches",
    "The patches of each annotated class of each development slide, or why there are none",
    (
        _COHORT,
        SLIDE,
        PATIENT,
        Column("label", TEXT, "The annotations' class"),
        Column("patches", INTEGER, "Patches kept"),
        Column("damaged", INTEGER, "Patches that could not be decoded"),
        LAKE_FILE,
        SHA256,
        EXCLUDED_REASON,
    ),
)
FOLD_NETWORKS = Table("fold_networks", "fold_networks", "Each network of each fold", _NETWORK_COLUMNS)
FOLD_MAPS = Table(
    "fold_maps", "fold_maps", "The likelihood maps of the cross-validation, with their features", _MAP_COLUMNS
)
FINAL_NETWORK = Table(
    "final_network", "final_network", "The chosen network, trained again on all folds", _NETWORK_COLUMNS
)
CENTRE_NORMALIZERS = Table(
    "centre_normalizers",
    "centre_normalizers",
    "What maps each test centre's slides to the look of the development cohort",
    (_COHORT, _VARIANT, _RECORD, LAKE_FILE, SHA256),
)
FINAL_MAPS = Table(
    "final_maps", "final_maps", "The final network's likelihood maps, with their features", _MAP_COLUMNS
)
DETECTED_REGIONS = Table(
    "detected_regions",
    "final_maps",
    "Each of those maps' tumour areas, as GeoJSON",
    (*_MAP, LAKE_FILE, SHA256),
)
VARIANT_TILES = Table(
    "variant_tiles",
    "final_maps",
    "The middle of each slide as that network saw it",
    (*_MAP, LAKE_FILE, SHA256),
)
DETECTION_RESULTS = Table(
    "detection_results",
    "detection_results",
    "The AUROC of T07 in cross-validation, and at each test centre under each variant",
    (_COHORT, _NETWORK, _VARIANT, *_AUROC),
)
DETECTION_SCORES = Table(
    "detection_scores",
    "detection_results",
    "Every slide score behind an AUROC, with the slide's true label",
    (*_MAP, PATIENT, _CANCER, _SCORER, Column("score", NUMBER, "Higher for cancer")),
)
SLIDE_CLASSIFIERS = Table(
    "slide_classifiers",
    "detection_results",
    "The AUROC of each alternative to T07",
    (_COHORT, _NETWORK, _VARIANT, _SCORER, *_AUROC),
)
FEATURE_RANKS = Table(
    "feature_ranks",
    "detection_results",
    "The maps' features in the order that mRMR chose them on the post-processing set",
    (
        _COHORT,
        _NETWORK,
        _FOLD,
        Column("rank", INTEGER, "From 1"),
        Column("feature", TEXT, "A column of the maps' tables"),
        Column("relevance", NUMBER, "Mutual information with the label, in nats"),
        Column("redundancy", NUMBER, "Mean mutual information with the features before it"),
    ),
)
OPERATING_POINTS = Table(
    "operating_points",
    "detection_results",
    "The confusion matrix of T07 at each of the paper's three points; in cross-validation, summed over folds",
    (
        _COHORT,
        _NETWORK,
        _VARIANT,
        Column("point", TEXT, "P1 (sensitivity 1), P2 (specificity 1) or P3 (best accuracy)"),
        Column("chosen_on", TEXT, "test, as in the paper, or post_processing, which is fair"),
        Column("threshold", NUMBER, "T07 from which a slide is called cancer; null if each fold has its own"),
        Column("true_positives", INTEGER, "Cancer found"),
        Column("false_negatives", INTEGER, "Cancer missed"),
        Column("false_positives", INTEGER, "False alarms"),
        Column("true_negatives", INTEGER, "Slides rightly cleared"),
        Column("sensitivity", NUMBER, "Share of cancer slides found"),
        Column("specificity", NUMBER, "Share of other slides cleared"),
        Column("accuracy", NUMBER, "Share of all slides called rightly"),
    ),
)
DETECTION_COMPARISONS = Table(
    "detection_comparisons",
    "detection_results",
    "Paired tests on the same slides: between networks, and of each variant against the original",
    (
        _COHORT,
        _NETWORK,
        _VARIANT,
        Column("baseline_network", TEXT, "The network that it is compared with, on original slides"),
        _SLIDES,
        Column("difference", NUMBER, "Its AUROC less the baseline's"),
        *_INTERVAL,
        P_VALUE,
        Q_VALUE,
        Column("won_back", NUMBER, "The difference as a share of the fall from cross-validation, if shown"),
    ),
)
SCORE_AGREEMENT = Table(
    "score_agreement",
    "rescan_agreement",
    "How well each variant's T07 agrees with that of the same slides rescanned",
    (
        _COHORT,
        _VARIANT,
        _SLIDES,
        Column("concordance", NUMBER, "Lin's concordance correlation"),
        Column("mean_difference", NUMBER, "Mean absolute difference"),
        Column("same_call", NUMBER, "Share called alike at the post-processing set's P3"),
    ),
)
EMBEDDING_AGREEMENT = Table(
    "embedding_agreement",
    "rescan_agreement",
    "How well a slide's mean embedding agrees with that of its rescan",
    (
        _COHORT,
        CONDITION,
        _SLIDES,
        Column("cosine", NUMBER, "Mean cosine of a pair, about the mean of the rescans"),
        Column("matched", NUMBER, "Share of slides whose nearest rescan is their own"),
    ),
)
SITE_NORMALIZERS = Table(
    "site_normalizers",
    "site_normalizers",
    "The CycleGAN that maps each site's tiles to the look of the largest site",
    (
        CONDITION,
        SITE,
        Column("target_site", TEXT, "The site whose look it takes, and whose own tiles stay as they are"),
        Column("saw_test_site", FLAG, "Whether it was fitted on slides of a site that is later held out"),
        _CHANGED,
        _RECORD,
        LAKE_FILE,
        SHA256,
    ),
)
