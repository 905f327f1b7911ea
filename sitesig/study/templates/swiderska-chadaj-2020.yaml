# Cancer detection across scanners, with the settings of Swiderska-Chadaj et al., Scientific Reports 10 (2020).
# The paper's slides are not public: point the cohorts at your own. Networks of this size need a GPU; for a
# CPU, delete everything from `patches:` to the end of `cyclegan:`.

title: Cancer detection across scanners
cohorts:
  development:
    tables: [development.csv]       # a row per slide: patient, site, slide, cancer
    slides: development/slides/
    regions: development/annotations/   # sparse, each with a class; matched by slide name
    slide_outcomes: [cancer]
  other_centre:
    tables: [other_centre.csv]
    slides: other_centre/slides/
    slide_outcomes: [cancer]
  other_centre_rescanned:           # the same glass on the development scanner, paired by slide name
    tables: [other_centre.csv]
    slides: other_centre/rescans/

detection:
  development: development
  tests: [other_centre]
  rescans: {other_centre: other_centre_rescanned}
  outcome: cancer
  cancer_classes: [adenocarcinoma]
  networks: [unet, densenet_fcn, efficientnet_b0]
  normalizers: [wsics, cyclegan]
  bootstraps: 2000
  # The paper calls 0.24 µm per pixel 20×, so its 5× is taken as 0.96, and the CycleGAN's 10× as 0.48.
  patches: {px: 512, mpp: 0.96, per_class: 1000}
  normalizer_zoom: 2
  architecture: {width: 1, levels: 5, dropout: 1, classifier_weights: "hf://timm/tf_efficientnet_b0.ns_jft_in1k"}
  # The paper states no epoch length or patience.
  training: {optimizer: sgd, learning_rate: 0.0005, batch: 3, steps: 10000, epochs: 100, patience: 5,
             tuning_patches: 10000}
  # As in the paper, the slides that a CycleGAN learns from are also tested. The report says so.
  hold_out_cyclegan_patients: false

cyclegan: {px: 256, slides: 5, epochs: 150, steps: 50, batch: 4, learning_rate: 0.0005, halve_every: 20,
           cycle_weight: 10, filters: 48, halvings: 4, discriminator_filters: 64}

folds: 3
conditions: [none, wsics]           # for the site audit, and the agreement of embeddings between rescans
