# The papers' tables, in the schema of `tables` in params.yaml. `members: ensemble` is the preset's ensemble size.
table1:
  title: "Cui et al., Table 1: accuracy under image noise and dual noise"
  datasets: [cifar100, tiny_imagenet]
  noises: [clean, 0.3x, 0.4x, 0.2y+0.3x, 0.4y+0.3x]
  methods: [ce, ce_ensemble, dyr, m_dyr, cores2, confidence_l, confidence_m, confidence_lm]
  skip: [{method: confidence_m, noise: 0.2y+0.3x}, {method: confidence_m, noise: 0.4y+0.3x}]
  <<: &dual {recipe: dual, members: ensemble, show: [best, last]}
table2:
  title: "Cui et al., Table 2: accuracy under real-world noise"
  datasets: [webvision50]
  noises: [clean]
  methods: [dyr, m_dyr, cores2, ce_ensemble, confidence_lm]
  show: [best, last, best_top5, last_top5]
  <<: *dual
table3:
  title: "Cui et al., Table 3: the two thresholds"
  datasets: [cifar100]
  noises: [0.4y+0.3x, 0.2y+0.3x, 0.6y, 0.4y]
  methods: [confidence_lm]
  vary:
    label_threshold: [0.015, 0.02, 0.025, 0.03, 0.035]
    image_fraction: [0.02, 0.03, 0.04, 0.05, 0.06]
  <<: *dual
table4:
  title: "Cui et al., Table 4: with and without the uncertainty penalty"
  datasets: [cifar100, tiny_imagenet]
  noises: [0.4y, 0.6y, 0.2y+0.3x, 0.4y+0.3x]
  methods: [confidence_lm]
  vary: {penalty: [false, true]}
  <<: *dual
label_noise:
  title: "Cui et al.: accuracy under label noise alone"
  datasets: [cifar100, tiny_imagenet]
  noises: [0.4y, 0.6y]
  methods: [ce, ce_ensemble, dyr, m_dyr, cores2, confidence_l, confidence_lm]
  <<: *dual
detection:
  title: "Cui et al.: how well confidence finds flipped labels and corrupted images"
  datasets: [cifar100, tiny_imagenet]
  noises: [0.3x, 0.4x, 0.4y, 0.6y, 0.2y+0.3x, 0.4y+0.3x]
  methods: [ce, ce_ensemble, confidence_lm]
  show: [label_auroc, image_auroc]
  <<: *dual
uncertainty:
  title: "Sources of uncertainty for the filter of Cui et al. (our own design)"
  datasets: [cifar100]
  noises: [0.2y+0.3x, 0.4y+0.3x]
  methods: [confidence_lm, ce_ensemble, mean_field, swag, hyper_ensemble]
  vary: {ensemble: [deep, dropout, batch, mean_field, swag, hyper, single]}
  show: [last, label_auroc, image_auroc]
  <<: *dual
ensemble_size:
  title: "Cui et al., Figure 3: the size of the ensemble"
  datasets: [cifar100]
  # Dual noise for panel (a), and label noise for (b), at the rates of the paper's tables.
  noises: [0.2y+0.3x, 0.4y+0.3x, 0.4y, 0.6y]
  methods: [confidence_lm]
  vary: {members: [1, 2, 3, 4, 5, 6]}
  <<: *dual

cycle_table1:
  title: "Cheng et al., Table 1: symmetric noise"
  noises: [0.2y, 0.4y, 0.6y]
  <<: &synthetic
    datasets: [cifar10, cifar100]
    methods:
      [ce, gce, peer_loss, co_teaching, co_teaching_plus, t_revision, volminnet, dual_t, t_for, t_back, t_both, ccr]
    show: [selected, best, last]
cycle_table2:
  title: "Cheng et al., Table 2: random-matrix noise, which they call asymmetric"
  noises: [randmat-0.2, randmat-0.4, randmat-0.6]
  <<: *synthetic
cycle_table3:
  title: "Cheng et al., Table 3: pair noise"
  noises: [pair-0.2, pair-0.4, pair-0.45]
  <<: *synthetic
cycle_table4:
  title: "Cheng et al., Table 4: real-world noise (Clothing1M in the paper)"
  datasets: [clothing1m]
  noises: [clean]
  methods:
    [ce, gce, sl, co_teaching, joint_opt, dmi, ptd, elr, forward, jocor, cores2, cal, meidtm, volminnet, ccr, dividemix,
     dividemix_volminnet, dividemix_ccr]
  show: [selected, best, last]
cycle_table5:
  title: "Cheng et al., Table 5: real-world noise (Food-101N in the paper)"
  datasets: [food101n]
  noises: [clean]
  methods:
    [ce, cleannet, deepself, prism, volminnet, dividemix, ccr, dividemix_t_for, dividemix_t_back, dividemix_volminnet,
     dividemix_ccr]
  vary: {cleannet.weighting: [hard, soft]}
  figure: false
  show: [selected, best, last]
cycle_estimators:
  title: "Cheng et al., Figure 2: the error of each estimate of T"
  datasets: [cifar10, cifar100]
  noises: [0.2y, 0.6y, randmat-0.2, randmat-0.6, pair-0.2, pair-0.45]
  methods: [t_revision, dual_t, volminnet, t_for, ccr]
  show: [matrix_error]
cycle_weights:
  title: "Cheng et al., Figure 2: the weight of the cycle term"
  datasets: [cifar10, cifar100]
  noises: [0.4y, pair-0.4]
  methods: [ccr]
  vary: {cycle_weight: [0.0, 0.1, 0.3, 0.5, 1.0]}
  show: [selected, matrix_error]

leaderboard:
  title: "Every method under each kind of noise"
  datasets: [cifar100]
  noises: [clean, 0.4y, pair-0.45, classmap-0.4, instance-0.4, 0.4y+0.3x, human-fine]
  methods:
    [cal, ccr, ce, ce_ensemble, cleannet, co_teaching, co_teaching_plus, confidence_ccr, confidence_l, confidence_lm,
     confidence_m, cores2, deepself, disc, dividemix, dividemix_ccr, dividemix_t_back, dividemix_t_for,
     dividemix_volminnet, dmi, dual_t, dyr, elr, elr_plus, forward, gce, hyper_ensemble, jocor, joint_opt, m_dyr,
     mean_field, meidtm, peer_loss, prism, promix, ptd, robust, sl, sop, sop_plus, swag, t_back, t_both, t_for,
     t_revision, volminnet]
  show: [last]
  rank: true
