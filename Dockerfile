FROM python:3.13-slim

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /src
COPY . .
RUN pip install -c requirements.txt .[stripe] && useradd --system --uid 10001 --create-home seckill

USER 10001
WORKDIR /home/seckill
EXPOSE 8000
CMD ["seckill", "web", "--host", "0.0.0.0"]
