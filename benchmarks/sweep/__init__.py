"""Every public estimator, function and command beside a peer, on fresh data of two sizes."""
