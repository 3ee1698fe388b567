apiVersion: v2
name: tlsync
description: Finds lost changesets in Kafka streams and stops their receivers
version: 0.1.0
appVersion: 0.1.0
