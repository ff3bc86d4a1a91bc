apiVersion: v2
name: gputally
description: Accounts for every GPU-hour, with an agent on each GPU node and a server with a dashboard
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [gpu, nvidia, cost, monitoring]
