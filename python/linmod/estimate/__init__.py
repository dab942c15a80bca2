"""The record that every estimator fills in, its covariance, and the estimators."""
