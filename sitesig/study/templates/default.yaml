# A sitesig study. Only `cohorts` is required; the commented lines show defaults or examples.
# Relative paths start at this file.

cohorts:
  my_cohort:
    tables: [clinical.csv]        # CSV, TSV or Excel; several are joined on patient
    # columns: {patient: patient, site: site, slide: slide}   # if your columns have other names
    slides: slides/               # whole-slide files or plain images; without it, clinical results only
    # regions: rois/              # tumour outlines, matched by slide name; without it, all tissue is used
    # mpp: 0.25                   # µm per pixel, for slides that state none or an implausible one
    outcomes: [er_status]         # columns with one value per patient
    # slide_outcomes: [tumour]    # columns that may differ between a patient's slides
  # brca:                         # or let TCGA supply slides, sites and labels
  #   gdc: [TCGA-BRCA]
  #   outcomes: [er_status, ancestry, TP53]
  #   patients_per_site: 10       # for a first look
  #   downloads: discard          # keep only each slide's tiles

# title: Site audit
# lake: data_lake                 # where all that is computed goes
# tiles: {px: 299, um: 302, max_per_slide: 1000}

# Each condition embeds every tile once more. The first gives the headline verdicts.
# conditions: [none, macenko, reinhard, grayscale, grayscale_equalized, hsv_light, hsv_heavy]

# model: {encoder: "hf://timm/resnet18.a1_in1k"}   # or a folder, or a .keras or .onnx file
#   With {training: finetune}, Xception is fine-tuned in place of heads, which wants a GPU.
# execution: in_process           # or processes, or celery
# folds: 3
# min_site_size: 20               # slides; smaller sites are not compared, but still train and test outcomes
# seed: 0
