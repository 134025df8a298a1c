# Has an Istio ingress gateway ask Tollgate about every request.
# docs/istio.md is the guide, and docs/envoy.md explains each choice.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: tollgate-gateway
  namespace: istio-system
  annotations:
    # For a proxy that is sent only the clusters that something refers to.
    envoyfilter.istio.io/referenced-services: tollgate.tollgate.svc.cluster.local
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    # This keeps the response's status and cost for the report.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: tollgate.usage
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
            response_rules:
              - header: ":status"
                on_header_present: {metadata_namespace: usage, key: status}
              - header: x-tokens-used
                on_header_present: {metadata_namespace: usage, key: tokens, type: NUMBER}
                remove: true # or the client gets it too

    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ratelimit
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
                envoy_grpc:
                  cluster_name: outbound|8081||tollgate.tollgate.svc.cluster.local
                  authority: tollgate.tollgate.svc.cluster.local
                # Only calls that no replica has seen are tried again.
                retry_policy:
                  retry_on: connect-failure,refused-stream
                  num_retries: 3
                  retry_back_off: {base_interval: 0.002s, max_interval: 3600s}

    # The actions are here, not in the filter, where an older Istio would drop them unsaid.
    - applyTo: VIRTUAL_HOST
      match:
        context: GATEWAY
      patch:
        operation: MERGE
        value:
          rate_limits: &rate_limits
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
          # Envoy reads a hits_addend only from this copy. An Envoy before 1.33 uses the list above.
          typed_per_filter_config:
            envoy.filters.http.ratelimit:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
              rate_limits: *rate_limits
          # The backend learns who calls from Tollgate alone.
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

    - applyTo: NETWORK_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager}
      patch:
        operation: MERGE
        value:
          name: envoy.filters.network.http_connection_manager
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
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
