kerf_public_library(kerf_client VERSION 1.0.0 DESCRIPTION "A client for kerf serve"
  SOURCES client.c frames.c operation.c requests.c LIBS wire)
