apiVersion: v2
name: atta
description: A colony that turns tickets and production signals into reviewed pull requests
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
