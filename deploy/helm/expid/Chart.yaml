apiVersion: v2
name: expid
description: Stable IDs and lineage for experiments, over a PostgreSQL database that you provide
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">= 1.21.0-0"
