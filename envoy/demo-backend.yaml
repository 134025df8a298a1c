# The demo's stand-in for an API: it answers with whom Envoy says is calling.
# At /slow it takes two seconds.
static_resources:
  listeners:
    - name: backend
      address:
        socket_address: {address: 0.0.0.0, port_value: 8000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: backend
                route_config:
                  virtual_hosts:
                    - name: backend
                      domains: ["*"]
                      routes:
                        - match: {prefix: /slow}
                          direct_response: {status: 200}
                          typed_per_filter_config:
                            delay:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                              delay: {fixed_delay: 2s, percentage: {numerator: 100}}
                        - match: {prefix: /}
                          direct_response: {status: 200}
                local_reply_config:
                  body_format:
                    json_format:
                      message: Hello from the backend
                      account: "%REQ(x-tollgate-account)%"
                      key_id: "%REQ(x-tollgate-key-id)%"
                      tier: "%REQ(x-tollgate-tier)%"
                http_filters:
                  - name: delay
                    disabled: true # except on the route that configures it
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
