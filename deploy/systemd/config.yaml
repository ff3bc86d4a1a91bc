# The server's settings. Every key is optional: see docs/configuration.md in /usr/share/doc/gputally.
# Changes to `alerts` and `channels` apply at once; others after: systemctl restart gputally
access:
  listen: 127.0.0.1:9480
  # To take samples and logins from other hosts:
  # listen: :9480
  # origin: https://gpus.example.org:9480
  # tls: {cert_file: /etc/gputally/cert.pem, key_file: /etc/gputally/key.pem}

# Without prices of your own, costs are estimated from the clouds' list prices.
# prices:
#   - {model: A100, per_gpu_hour: 2.90}
