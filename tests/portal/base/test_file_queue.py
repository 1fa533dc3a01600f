"""The embedded broker, with several processes on one folder."""

from concurrent.futures import ThreadPoolExecutor
from queue import Empty

from kombu import Connection


def test_each_message_reaches_one_reader_whole(tmp_path):
    def queue():
        folders = {"data_folder_in": str(tmp_path), "data_folder_out": str(tmp_path)}
        return Connection(
            transport="portal.base.file_queue:Transport", transport_options=folders
        ).SimpleQueue("q")

    def read(_):
        inbox, numbers = queue(), []
        while True:
            last_look = writer.done()
            try:
                numbers.append(inbox.get_nowait().payload[0])
            except Empty:
                if last_look:
                    return numbers

    (tmp_path / "0_cut-short.q.msg").write_text('{"body": ')
    outbox = queue()
    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(lambda: [outbox.put([number, "x" * 200_000]) for number in range(60)])
        received = [number for numbers in pool.map(read, range(3)) for number in numbers]
    assert sorted(received) == list(range(60))
