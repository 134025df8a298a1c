apiVersion: v2
name: tollgate
description: A rate limit service for Envoy and Istio
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
