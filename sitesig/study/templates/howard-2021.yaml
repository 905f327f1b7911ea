# The six TCGA cohorts of Howard et al., Nature Communications 12, 4423 (2021), with its outcomes and
# settings. It reads about 3,800 whole slides; add `patients_per_site: 5` to a cohort for a first look.
#
# As written it fine-tunes about 2,400 networks, which wants GPUs: see `sitesig run --dry-run`. Without
# `model:`, it fits heads on a frozen encoder, which a CPU can do.
#
# It departs from the paper in two ways. All detected tissue is used, since the paper's tumour outlines
# are not in the GDC. ALK fusion is left out, since its column appears to say whether a test was done.
#
# `published` holds the AUROCs that the paper's text prints, which the report shows beside ours.

title: Howard et al. 2021, repeated
cohorts:
  BRCA:
    gdc: [TCGA-BRCA]
    downloads: discard
    outcomes: [age, ancestry, stage, histology, er_status, pr_status, her2_status, pam50, immune_subtype,
               pfs_3y, brca_mutation, TP53_driver, MAP3K1_driver]
    simulation: {outcome: er_status, positive: negative}
    published:
      ancestry: {standard: 0.798, preserved: 0.507}
  COADREAD:
    gdc: [TCGA-COAD, TCGA-READ]
    downloads: discard
    outcomes: [age, ancestry, bmi, stage, histology, subsite, msi_status, immune_subtype, pfs_3y,
               BRAF_driver, RNF43_driver]
    published:
      age: {standard: 0.605, preserved: 0.479}
      ancestry: {standard: 0.883, preserved: 0.795}
      histology: {standard: 0.788, preserved: 0.712}
      RNF43_driver: {standard: 0.688, preserved: 0.494}
  HNSC:
    gdc: [TCGA-HNSC]
    downloads: discard
    outcomes: [age, sex, ancestry, stage, grade, hpv_status, immune_subtype, pfs_3y, TP53_driver, RHOA_driver]
    published:
      pfs_3y: {standard: 0.614, preserved: 0.548}
      RHOA_driver: {standard: 0.733, preserved: 0.470}
  KIRC:
    gdc: [TCGA-KIRC]
    downloads: discard
    outcomes: [age, sex, ancestry, stage, grade, immune_subtype, pfs_3y]
    published:
      site: {standard: 0.998}
  LUAD:
    gdc: [TCGA-LUAD]
    downloads: discard
    outcomes: [age, sex, ancestry, stage, immune_subtype, pfs_3y, TP53_driver, STK11_driver]
    published:
      stage: {standard: 0.599, preserved: 0.521}
  LUSC:
    gdc: [TCGA-LUSC]
    downloads: discard
    outcomes: [age, sex, ancestry, stage, immune_subtype, pfs_3y, PIK3R1_driver]
    published:
      site: {standard: 0.964}
      ancestry: {standard: 0.789, preserved: 0.504}
      stage: {standard: 0.537, preserved: 0.466}
      pfs_3y: {standard: 0.589, preserved: 0.485}
      PIK3R1_driver: {standard: 0.614, preserved: 0.386}

tiles: {px: 299, um: 302, max_per_slide: null}
conditions: [none, macenko, reinhard, grayscale, grayscale_equalized, hsv_light, hsv_heavy]
model: {training: finetune, encoder: xception, finetune: {learning_rate: 0.000001}}
mosaics: [none, macenko]
folds: 3
min_site_size: 20
count: slides
