import pytest

from examples import classify_pulses, forecast_lstm

pytest.importorskip("torch")
pytestmark = pytest.mark.slow


def test_the_lstm_forecasts_far_better_than_no_change():
    rmse = forecast_lstm.main()[1]
    assert (rmse["LSTM"] < rmse["no change"] / 5).all()


def test_the_convolution_finds_the_faults_and_looks_at_them():
    _, accuracy, on_the_spike = classify_pulses.main()
    assert accuracy > 0.95
    assert on_the_spike > 0.9
