"""A CycleGAN (Zhu et al. 2017) that gives one centre's slides another's colour and sharpness."""
