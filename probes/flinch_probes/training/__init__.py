"""From labelled replies to a bundle's fitted and calibrated heads."""
