"""Which buffers a worker keeps for later batches."""

from imread_benchmark.speedups.calls import buffers

SIZE = 2**18


def test_one_that_comes_back_while_another_is_made_is_kept_and_a_misfit_is_not(monkeypatch):
    monkeypatch.setattr(buffers, "_process", buffers._Process())
    in_use = [buffers._new_storage(SIZE)]
    address = in_use[0].data_ptr()
    buffers._new_storage(10 * SIZE)
    make = buffers._Buffer

    def make_slowly(size):
        in_use.clear()
        return make(size)

    monkeypatch.setattr(buffers, "_Buffer", make_slowly)
    second = buffers._new_storage(SIZE)
    assert [buffer.size for buffer in buffers._process.pool] == [SIZE, SIZE]
    assert buffers._new_storage(SIZE).data_ptr() == address != second.data_ptr()
