import pytest
import redis

from models.jobs import Kind, Message
from worker.executors.broker import Broker, queue_name


def test_a_worker_asks_for_more_work_after_failing_to_acknowledge_a_job(redis_server):
    broker = Broker(redis_server.url)
    broker.send(Message("a job", Kind.MODEL))
    connection = broker.celery.connection_for_read()
    channel = connection.default_channel
    channel.basic_qos(prefetch_count=1)
    message = channel.basic_get(queue_name("long"))
    assert not channel.qos.can_consume()

    redis_server.close()
    with pytest.raises(redis.ConnectionError):
        message.ack()
    assert channel.qos.can_consume()

    redis_server.start()
    connection.release()
