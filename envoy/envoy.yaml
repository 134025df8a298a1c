# Envoy in front of an API, limited by Tollgate. docs/envoy.md explains each choice.
static_resources:
  listeners:
    - name: api
      address:
        socket_address: {address: 0.0.0.0, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                # The client is the TCP peer, whatever X-Forwarded-For says. Behind
                # a load balancer, set the hops to the number of proxies in front.
                use_remote_address: true
                xff_num_trusted_hops: 0
                normalize_path: true
                merge_slashes: true

                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      # The backend learns who calls from Tollgate alone. It gets no
                      # key, because a client could send two and be limited on the other.
                      request_headers_to_remove:
                        # With this, a client of Envoy 1.36 could cause a 504, and get a refund.
                        - x-envoy-upstream-stream-duration-ms
                        - x-api-key
                        - x-tollgate-account
                        - x-tollgate-key-id
                        - x-tollgate-tier
                      request_headers_to_add:
                        - header:
                            key: x-tollgate-account
                            value: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:account)%"
                        - header:
                            key: x-tollgate-key-id
                            value: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:key_id)%"
                        - header:
                            key: x-tollgate-tier
                            value: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:tier)%"
                      routes:
                        - match: {prefix: /}
                          # A response may stream for any time, but not fall silent for 5 minutes.
                          route: {cluster: backend, timeout: 0s, idle_timeout: 300s}

                http_filters:
                  # This keeps the response's status and cost for the report.
                  - name: tollgate.usage
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
                      response_rules:
                        - header: ":status"
                          on_header_present: {metadata_namespace: usage, key: status}
                        - header: x-tokens-used
                          on_header_present: {metadata_namespace: usage, key: tokens, type: NUMBER}
                          remove: true # or the client gets it too
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: api
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      # Envoy's defaults, 20 ms and failing open, let a flood through.
                      timeout: 1s
                      failure_mode_deny: true
                      status_on_error: {code: ServiceUnavailable}
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: tollgate}
                          # Only calls that no replica has seen are tried again.
                          retry_policy:
                            retry_on: connect-failure,refused-stream
                            num_retries: 3
                            # Envoy also takes max_interval as each try's timeout, so keep it long.
                            retry_back_off: {base_interval: 0.002s, max_interval: 3600s}
                      rate_limits:
                        # By key, when there is one.
                        - actions:
                            - request_headers: {header_name: x-api-key, descriptor_key: api_key}
                        # By address, always.
                        - actions:
                            - remote_address: {}
                        # By address again, and tighter, when there is no key.
                        - actions:
                            - header_value_match:
                                descriptor_key: caller
                                descriptor_value: anonymous
                                expect_match: false
                                headers: [{name: x-api-key, present_match: true}]
                            - remote_address: {}
                        # A customer asks for its own usage. Tollgate answers in the backend's place.
                        - actions:
                            - header_value_match:
                                descriptor_key: tollgate_view
                                descriptor_value: usage
                                headers:
                                  - {name: ":method", string_match: {exact: GET}}
                                  - {name: ":path", string_match: {safe_regex: {regex: '/_tollgate/usage(\?.*)?'}}}
                        # The report, when the response has ended. With no receipt there is no second call.
                        - apply_on_stream_done: true
                          actions:
                            - &receipt
                              metadata:
                                descriptor_key: tollgate_receipt
                                metadata_key: {key: envoy.filters.http.ratelimit, path: [{key: receipt}]}
                            - metadata:
                                descriptor_key: status
                                default_value: none
                                metadata_key: {key: usage, path: [{key: status}]}
                        # Its cost in the scope "tokens", if the response gave one.
                        - apply_on_stream_done: true
                          actions:
                            - *receipt
                            - generic_key: {descriptor_key: scope, descriptor_value: tokens}
                          hits_addend: {format: "%DYNAMIC_METADATA(usage:tokens)%"}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

                # Every refusal is a 429 to the filter. Tollgate's reason says better.
                local_reply_config:
                  mappers:
                    - status_code: 401
                      headers_to_add:
                        - header: {key: www-authenticate, value: 'ApiKey header="x-api-key"'}
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher:
                            filter: envoy.filters.http.ratelimit
                            path: [{key: reason}]
                            value: {string_match: {exact: unknown_key}}
                    - status_code: 403
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher:
                            filter: envoy.filters.http.ratelimit
                            path: [{key: reason}]
                            value: {string_match: {safe_regex: {regex: denied|suspended|forbidden_scope|unknown_tier}}}
                    - status_code: 503
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher:
                            filter: envoy.filters.http.ratelimit
                            path: [{key: reason}]
                            value: {string_match: {exact: unavailable}}
                    - status_code: 200 # the customer's usage, which is no refusal
                      filter:
                        metadata_filter:
                          match_if_key_not_found: false
                          matcher:
                            filter: envoy.filters.http.ratelimit
                            path: [{key: reason}]
                            value: {string_match: {exact: usage_view}}
                    # A gRPC client would read a 429 as UNAVAILABLE; 8 is RESOURCE_EXHAUSTED. The filter's
                    # rate_limited_as_resource_exhausted would give that code to the refusals above too.
                    - headers_to_add:
                        - header: {key: grpc-status, value: "8"}
                      filter:
                        and_filter:
                          filters:
                            - header_filter:
                                header: {name: content-type, string_match: {prefix: application/grpc}}
                            - metadata_filter:
                                match_if_key_not_found: false
                                matcher:
                                  filter: envoy.filters.http.ratelimit
                                  path: [{key: reason}]
                                  value: {string_match: {safe_regex: {regex: over_limit|too_large}}}

    # For Prometheus: the one page of the admin interface that only reads. Keep
    # this port off the internet, or delete it and the cluster envoy_admin.
    - name: stats
      address:
        socket_address: {address: 0.0.0.0, port_value: 9902}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: stats
                route_config:
                  virtual_hosts:
                    - name: stats
                      domains: ["*"]
                      routes: [{match: {path: /stats/prometheus}, route: {cluster: envoy_admin}}]
                http_filters: [{name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}]

  clusters:
    - name: tollgate
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      connect_timeout: 0.5s
      load_assignment:
        cluster_name: tollgate
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: tollgate-1, port_value: 8081}
              - endpoint:
                  address:
                    socket_address: {address: tollgate-2, port_value: 8081}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              connection_keepalive: {interval: 10s, timeout: 5s}
      # A replica that drains says so here, before it stops answering.
      health_checks:
        - grpc_health_check: {service_name: ratelimit}
          interval: 1s
          no_traffic_interval: 1s
          timeout: 2s
          unhealthy_threshold: 2
          healthy_threshold: 1
      # The defaults, 1024 and 3, would turn a burst into failed calls.
      circuit_breakers:
        thresholds:
          - {max_requests: 100000, max_pending_requests: 100000, max_retries: 100000}

    - name: backend
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      connect_timeout: 1s
      load_assignment:
        cluster_name: backend
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: backend, port_value: 8000}
      # A slow backend is sent no more than this; the rest get 503 at once.
      circuit_breakers:
        thresholds:
          - {max_connections: 1024, max_requests: 1024, max_pending_requests: 1024}
      # A host that only fails is left alone for 5 s, longer each time, and then let back in.
      outlier_detection:
        consecutive_5xx: 20
        interval: 1s
        base_ejection_time: 5s
        max_ejection_time: 60s
        max_ejection_percent: 100
      common_lb_config:
        healthy_panic_threshold: {value: 0} # or Envoy would use ejected hosts when most are

    - name: envoy_admin
      load_assignment:
        cluster_name: envoy_admin
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 9901}

admin:
  address:
    socket_address: {address: 127.0.0.1, port_value: 9901}
