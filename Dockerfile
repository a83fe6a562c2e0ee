FROM python:3.15-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 deskhand

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -rf /source

USER deskhand
WORKDIR /home/deskhand
ENTRYPOINT ["deskhand"]
